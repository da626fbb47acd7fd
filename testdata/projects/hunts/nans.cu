// Thread 3 meets a NaN in the way that the argument names. With none, no thread does.
#include <cmath>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void clean(float *out)
{
    float x = threadIdx.x;
    out[threadIdx.x] = powf(-x, 3) + tgammaf(x + 1) * 0 + fmaxf(-INFINITY, x) + __half2float(__half(x) / __half(INFINITY));
}

__global__ void faulty(float *out, const float *in, char way)
{
    int i = threadIdx.x;
    float zero = i - 3, result = 0;
    if (way == 'f') result = zero / zero * 2 + 1; // float
    if (way == 'd') result = log(i == 3 ? -2.0 : 2.0); // double
    if (way == 'h') result = __float2half(zero) / __float2half(zero); // half
    if (way == 'b') result = __float2bfloat16(zero) * __float2bfloat16(1 / zero); // bf16
    if (way == 'p') result = __high2float(__floats2half2_rn(1, zero) * __floats2half2_rn(1, INFINITY)); // packed
    if (way == 's') sincosf(1 / zero, out + i, out + i); // sincos
    if (way == 'a' && i == 3) atomicAdd(out, INFINITY), atomicAdd(out, -INFINITY); // atomic
    if (way == 'l') result = in[i] * zero + 1; // load
    if (way == 'u') result = reinterpret_cast<const __half *>(in)[2 * i]; // use
    if (way == 'o') result = __float2half(i == 3 ? 1e5f : 1); // overflow
    out[i] = result;
}

int main(int count, char **arguments)
{
    float *in, *out;
    cudaMalloc(&in, 32 * sizeof *in);
    cudaMalloc(&out, 32 * sizeof *out);
    cudaMemset(in, 0, 32 * sizeof *in);
    cudaMemset(in + 3, 0xff, sizeof *in);
    clean<<<1, 32>>>(out);
    faulty<<<1, 32>>>(out, in, count > 1 ? arguments[1][0] : ' ');
    return cudaDeviceSynchronize();
}
