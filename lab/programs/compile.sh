# Generate a small program, build it with make and gcc, and run it.
set -e
rm -rf build
mkdir build
cd build
for unit in $(seq $((FILES / 25 + 1))); do
    printf '#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\nint f%s(void) { return puts("%s"); }\n' "$unit" "$SEED" >"unit$unit.c"
done
echo 'int f1(void); int main(void) { return f1() < 0; }' >main.c
printf 'main: $(patsubst %%.c,%%.o,$(wildcard *.c))\n' >Makefile
make -s -j2 CC=gcc CFLAGS=-O1
./main
strip main
