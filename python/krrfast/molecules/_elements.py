"""The chemical elements, as far as bonds and messages need them."""

import numpy as np

from .._base.checks import Floats, Indices

# Each symbol with its covalent radius in pm, after Cordero et al., Dalton Trans. (2008) 2832.
_TABLE = """
    H 31 He 28 Li 128 Be 96 B 84 C 76 N 71 O 66 F 57 Ne 58 Na 166 Mg 141 Al 121 Si 111 P 107 S 105
    Cl 102 Ar 106 K 203 Ca 176 Sc 170 Ti 160 V 153 Cr 139 Mn 139 Fe 132 Co 126 Ni 124 Cu 132 Zn 122
    Ga 122 Ge 120 As 119 Se 120 Br 120 Kr 116 Rb 220 Sr 195 Y 190 Zr 175 Nb 164 Mo 154 Tc 147 Ru 146
    Rh 142 Pd 139 Ag 145 Cd 144 In 142 Sn 139 Sb 139 Te 138 I 139 Xe 140 Cs 244 Ba 215 La 207 Ce 204
    Pr 203 Nd 201 Pm 199 Sm 198 Eu 198 Gd 196 Tb 194 Dy 192 Ho 192 Er 189 Tm 190 Yb 187 Lu 187
    Hf 175 Ta 170 W 162 Re 151 Os 144 Ir 141 Pt 136 Au 136 Hg 132 Tl 145 Pb 146 Bi 148 Po 140 At 150
    Rn 150 Fr 260 Ra 221 Ac 215 Th 206 Pa 200 U 196 Np 190 Pu 187 Am 180 Cm 169
""".split()  # noqa: SIM905
SYMBOLS = tuple(_TABLE[::2])
_RADII = np.array(_TABLE[1::2], float) / 100
# Closed shells, whose clusters are far looser than these radii say.
UNBONDED = (2, 10, 12, 18, 20, 30, 36, 48, 54, 80, 86)


def bond_lengths(numbers: Indices) -> Floats:
    """The length in Å of a single bond between each two atoms."""
    radii = _RADII[numbers - 1]
    return np.asarray(np.add.outer(radii, radii))


def atom_name(numbers: Indices, atom: int) -> str:
    return f"{atom} ({SYMBOLS[numbers[atom] - 1]})"
