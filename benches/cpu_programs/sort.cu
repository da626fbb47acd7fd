// Thrust's sort of random integers. Prints the seconds that the second of two sorts takes.
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

int main() {
    std::vector<int> host(1 << 18), sorted(host.size());
    unsigned state = 1;
    for (int &value : host) value = state = state * 1664525 + 1013904223;
    std::chrono::duration<double> taken;
    for (int run = 0; run < 2; run++) {
        thrust::device_vector<int> values(host.begin(), host.end());
        auto start = std::chrono::steady_clock::now();
        thrust::sort(values.begin(), values.end());
        taken = std::chrono::steady_clock::now() - start;
        thrust::copy(values.begin(), values.end(), sorted.begin());
    }
    printf("%f\n", taken.count());
    std::sort(host.begin(), host.end());
    return host != sorted;
}
