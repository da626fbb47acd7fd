// What the compiled-in expressions use. It is C++11 with no headers and no macros, since it follows the preprocessor.
// The PTX pass supplies the functions that are only declared.
extern "C" __attribute__((device)) int cubreak_is_chosen();
extern "C" __attribute__((device)) unsigned long long *cubreak_new_row();

template <class T> struct cubreak_bare { typedef T type; };
template <class T> struct cubreak_bare<T &> { typedef T type; };
template <class T> struct cubreak_bare<T &&> { typedef T type; };

// The debugger reads *at, if it finds the mark that probe.rs knows. An lvalue is not loaded on the GPU, so a bad index
// cannot fault there.
template <class T> struct cubreak_value {
    unsigned mark;
    typename cubreak_bare<T>::type *at;
    // Not aligned as T, which could make the function realign its frame: see frames.rs.
    char copy[sizeof(T)];

    __attribute__((device)) void keep(const typename cubreak_bare<T>::type &result) {
        for (unsigned byte = 0; byte < sizeof copy; ++byte)
            copy[byte] = (&reinterpret_cast<const volatile char &>(result))[byte];
        at = reinterpret_cast<decltype(at)>(copy);
        mark = 1801810036;
    }
};
template <class T> struct cubreak_value<T &> {
    unsigned mark;
    const T *at;

    __attribute__((device)) void keep(const T &lvalue) {
        at = (const T *)&reinterpret_cast<const volatile char &>(lvalue);
        mark = 1801810036;
    }
};

// One value of a row. The kinds are those of rows.rs.
struct cubreak_cell {
    unsigned long long kind, bits;
};
template <class T> __attribute__((device)) cubreak_cell cubreak_bits(unsigned kind, T number) {
    union { unsigned long long bits; T number; } both = {0};
    both.number = number;
    return {kind, both.bits};
}
template <class = void> struct cubreak_cells {
    __attribute__((device)) static cubreak_cell of(int number) { return cubreak_bits<long long>(0, number); }
    __attribute__((device)) static cubreak_cell of(long number) { return cubreak_bits<long long>(0, number); }
    __attribute__((device)) static cubreak_cell of(long long number) { return cubreak_bits(0, number); }
    __attribute__((device)) static cubreak_cell of(unsigned number) { return cubreak_bits(1, number); }
    __attribute__((device)) static cubreak_cell of(unsigned long number) { return cubreak_bits(1, number); }
    __attribute__((device)) static cubreak_cell of(unsigned long long number) { return cubreak_bits(1, number); }
    __attribute__((device)) static cubreak_cell of(float number) { return cubreak_bits(2, number); }
    __attribute__((device)) static cubreak_cell of(double number) { return cubreak_bits(3, number); }
    __attribute__((device)) static cubreak_cell of(const volatile void *address) { return cubreak_bits(4, address); }
};
// Each overload is tried only if those before it do not compile: a number, a scoped enum or a class that converts to one,
// and a half whose conversions are switched off, as PyTorch has them.
template <int N> struct cubreak_rank : cubreak_rank<N - 1> {};
template <> struct cubreak_rank<0> {};
template <class T> __attribute__((device)) auto cubreak_cell_of(T value, cubreak_rank<4>) -> decltype(cubreak_cells<>::of(value)) {
    return cubreak_cells<>::of(value);
}
template <class T> __attribute__((device)) auto cubreak_cell_of(T value, cubreak_rank<3>) -> decltype(cubreak_cells<>::of(static_cast<double>(value))) {
    return cubreak_cells<>::of(static_cast<double>(value));
}
template <class T> __attribute__((device)) auto cubreak_cell_of(T value, cubreak_rank<2>) -> decltype(cubreak_cells<>::of(__half2float(value))) {
    return cubreak_cells<>::of(__half2float(value));
}
template <class T> __attribute__((device)) auto cubreak_cell_of(T value, cubreak_rank<1>) -> decltype(cubreak_cells<>::of(__bfloat162float(value))) {
    return cubreak_cells<>::of(__bfloat162float(value));
}
template <class T> __attribute__((device)) cubreak_cell cubreak_cell_of(T value, cubreak_rank<0>) {
    return cubreak_cells<>::of(static_cast<float>(value));
}
template <class... Cells> __attribute__((device)) void cubreak_record(unsigned long long kinds, Cells... given) {
    const cubreak_cell cells[] = {given..., {0, 0}};
    if (unsigned long long *row = cubreak_new_row()) {
        for (unsigned at = 0; at != sizeof...(given); ++at) {
            kinds |= cells[at].kind << (16 + 3 * at);
            row[3 + at] = cells[at].bits;
        }
        row[2] = kinds;
    }
}
