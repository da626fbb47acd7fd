RPATH = -Wl,-rpath,'$$ORIGIN/release'

build/app: main.cpp build/debug/libblend.so build/release/libblend.so
	$(CXX) -g -o $@ $< -Lbuild/debug -lblend $(RPATH)

build/debug/libblend.so: FLAGS = -g -G
build/release/libblend.so: FLAGS = -O3
build/%/libblend.so: blend.cu
	mkdir -p $(@D)
	nvcc -arch=sm_90 $(FLAGS) -shared -Xcompiler -fPIC -o $@ $<
