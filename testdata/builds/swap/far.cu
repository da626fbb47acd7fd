__device__ int far(int x) { return x + 1; }
