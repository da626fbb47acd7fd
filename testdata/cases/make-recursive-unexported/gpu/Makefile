NVCCFLAGS ?= -O2

../build/blend.o: blend.cu
	nvcc -arch=sm_90 $(NVCCFLAGS) -c -o $@ $<
