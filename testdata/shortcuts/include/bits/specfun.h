// Hides libstdc++'s special functions. <cmath> brings them into every .cu file, where they take a third of the time
// that nvcc needs for a small kernel.
