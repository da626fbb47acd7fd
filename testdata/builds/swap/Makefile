WORD = plain
NVCC = nvcc -O3 -DHOST_WORD='"$(WORD)"' -Xcudafe --diag_suppress=177

all: stripped relocatable dead-code by-library

stripped: k.cu
	$(NVCC) -gencode arch=compute_80,code=compute_80 -Xcompiler -no-pie -Xlinker -s k.cu main.cpp -o $@
relocatable: k.cu far.cu
	$(NVCC) -arch=sm_90 -rdc=true -DRELOCATABLE k.cu far.cu main.cpp -o $@
dead-code: k.cu
	$(NVCC) -arch=sm_90 -DDEAD_CODE k.cu main.cpp -o $@
libk.so: k.cu
	$(NVCC) -gencode arch=compute_90,code=sm_90 -Xfatbin -compress-all -shared -Xcompiler -fPIC k.cu -o $@
by-library: libk.so
	c++ main.cpp -rdynamic -Wl,--no-as-needed -L. -lk -Wl,--disable-new-dtags,-rpath,$(CURDIR) -o $@
