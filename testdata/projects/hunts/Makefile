all: statements nans

%: %.cu
	nvcc -O2 --extended-lambda -arch=sm_90 $< -o $@
