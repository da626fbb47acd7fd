NVCCFLAGS = -g -G

build/app: main.cpp
	mkdir -p build
	$(MAKE) -C gpu
	nvcc -arch=sm_90 -g -o $@ $< build/blend.o
