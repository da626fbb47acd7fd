// A tiled product of two matrices. Prints the seconds that the second of two launches takes.
#include <chrono>
#include <cstdio>
#include <vector>

constexpr int N = 512, TILE = 16;

__global__ void multiply(const float *a, const float *b, float *c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

int main() {
    std::vector<float> host(N * N, 0.5f);
    size_t bytes = host.size() * sizeof(float);
    float *a, *b, *c;
    cudaMalloc(&a, bytes), cudaMalloc(&b, bytes), cudaMalloc(&c, bytes);
    cudaMemcpy(a, host.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(b, host.data(), bytes, cudaMemcpyHostToDevice);
    std::chrono::duration<double> taken;
    for (int run = 0; run < 2; run++) {
        auto start = std::chrono::steady_clock::now();
        multiply<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(a, b, c, N);
        cudaDeviceSynchronize();
        taken = std::chrono::steady_clock::now() - start;
    }
    cudaMemcpy(host.data(), c, bytes, cudaMemcpyDeviceToHost);
    printf("%f\n", taken.count());
    return host != std::vector<float>(N * N, N / 4.f);
}
