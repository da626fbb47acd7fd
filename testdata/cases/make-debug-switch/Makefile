MODE ?= release
NVCCFLAGS := -arch=sm_90
ifeq ($(MODE),debug)
NVCCFLAGS += -g -G
else
NVCCFLAGS += -O3
endif

build/app: build/main.o build/blend.o
	nvcc -arch=sm_90 -o $@ $^

build/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -g -c -o $@ $<

build/%.o: %.cu
	@mkdir -p $(@D)
	nvcc $(NVCCFLAGS) -c -o $@ $<
