"""The checked problem: samples, their kernel, and what is held out."""
