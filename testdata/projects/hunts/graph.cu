// Three launches of one graph.
__global__ void count(int *total)
{
    int before = total[threadIdx.x]++;
    total[32 + threadIdx.x] = before;
}

int main()
{
    int *total;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaMalloc(&total, 64 * sizeof *total);
    cudaMemset(total, 0, 64 * sizeof *total);
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    count<<<1, 2, 0, stream>>>(total);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph);
    for (int round = 0; round < 3; ++round)
        cudaGraphLaunch(ready, stream);
    return cudaDeviceSynchronize();
}
