NVCCFLAGS = -arch=sm_90 -g -G

build/app: build/main.o build/blend.o
	nvcc -arch=sm_90 -o $@ $^

build/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -g -c -o $@ $<

build/%.o: %.cu
	@mkdir -p $(@D)
	nvcc $(NVCCFLAGS) -c -o $@ $<
