__device__ __forceinline__ float twice(float x)
{
    float y = x + x;
    return y;
}
