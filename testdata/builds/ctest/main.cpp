#include <cstdio>
#include <cstdlib>

extern "C" int run_fold();

// The kernel runs only with the test's argument, folder and environment.
int main(int count, char **words)
{
    bool is_set_up = count == 2 && std::fopen(words[1], "r") && std::getenv("FOLD_MODE");
    return is_set_up ? run_fold() : 3;
}
