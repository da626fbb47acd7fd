// Compiled to PTX, and loaded by name when the program runs.

// Adds one to the double of each element.
extern "C" __global__ void shift(float *data, int n, float k)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float x = data[i];
    float y = x * k + 1.0f; // BREAK
    data[i] = y + i;
}
