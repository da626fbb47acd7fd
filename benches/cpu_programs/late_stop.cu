__global__ void fill(float *values) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = i * 0.5f;
}

int main() {
    float *values;
    cudaMalloc(&values, 32768 * 256 * sizeof(float));
    fill<<<32768, 256>>>(values);
    return cudaDeviceSynchronize();
}
