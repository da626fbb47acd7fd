#define CULPRIT (32 + 5)

__device__ inline bool is_odd(int number) { return number % 2; }

template <class T> struct View {
    T *data;
    __host__ __device__ T &operator()(int row, int column) const { return data[row * 2 + column]; }
};

template <class T> __device__ T scaled(View<int> view, int i, T factor)
{
    return view(i, 0) * factor; // stop: template
}
