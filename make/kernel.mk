BPF := agent/tercet/sources/kernel/bpf
BPF_MACHINES := x86_64 aarch64

# Compiled inside its folder and stripped of DWARF, so that the object does not depend on where the checkout lies.
build/bpf/%.o: $(BPF)/capture.c $(BPF)/kernel.h
	@mkdir -p $(@D)
	cd $(BPF) && clang -target bpfel -O2 -g -Wall -Werror -fdebug-compilation-dir=. -D__TARGET_ARCH_$* \
		-I/usr/include/$$(uname -m)-linux-gnu -c capture.c -o $(abspath $@)
	llvm-strip -g $@

.PHONY: bpf check-bpf test-vm benchmark-live

bpf: $(BPF_MACHINES:%=build/bpf/%.o) ## Compile the eBPF program into the package (clang, llvm, libbpf-dev)
	cp $^ $(BPF)/

check-bpf: $(BPF_MACHINES:%=build/bpf/%.o) ## Check that the packaged eBPF objects match their source (Debian 12's clang)
	@for object in $^; do cmp $$object $(BPF)/$$(basename $$object) || { echo "run: make bpf"; exit 1; }; done

test-vm: $(AGENT_ENV) ## Test the installed agent in a QEMU guest, and on aarch64 (as root)
	$(BIN)/pytest -m vm tests/vm

benchmark-live: $(AGENT_ENV) ## Measure live capture on redis, beside strace (as root)
	$(BIN)/python benchmarks/live.py
