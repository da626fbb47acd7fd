PROGRAMS = api faults features
all: $(PROGRAMS)
$(PROGRAMS): %: %.cu
	nvcc -O2 -arch=sm_90 $< -o $@
