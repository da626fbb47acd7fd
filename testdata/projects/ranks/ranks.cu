#include <cstdio>
#include <mpi.h>

__global__ void scale(int *out, int rank)
{
    int value = 100 * rank + threadIdx.x;
    out[threadIdx.x] = value + isnan(sqrtf(130 - value));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, sum, *out;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int share = 10 + rank;
    MPI_Allreduce(&share, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    std::printf("rank %d runs %s\n", rank, argv[0]);
    std::fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    cudaMalloc(&out, 32 * sizeof *out);
    scale<<<1, 32>>>(out, rank);
    cudaDeviceSynchronize();
    MPI_Finalize();
}
