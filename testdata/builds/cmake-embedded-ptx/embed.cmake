file(READ shift.ptx digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE shift_ptx.h "const char shift_ptx[] = {${bytes}0};\n")
