export NVCC      := $(shell command -v nvcc)
export NVCCFLAGS := -O3 -arch=sm_90 -Xptxas -O3

all:
	$(MAKE) -C lib
	$(MAKE) app

app: main.o lib/libblend.a
	$(NVCC) $(NVCCFLAGS) -o $@ $^
	strip $@

.PHONY: all
