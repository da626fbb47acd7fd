#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <string>

void run_lines(int threads), run_left(), run_right(), run_shared();

int main(int argc, char **argv)
{
    std::string program = argv[0], greeting, mode = argc > 1 ? argv[1] : "", input;
    std::ifstream(program.substr(0, program.rfind('/')) + "/../share/greeting.txt") >> greeting;
    if (mode == "read")
        std::getline(std::cin, input);
    int length = greeting.size() + input.size(); // => stops none
    std::cout << "length " << length << std::endl;
    if (mode == "early")
        return 3;
    if (mode == "crash")
        std::abort();
    for (volatile bool waits = mode == "wait"; waits;) {
    }
    run_lines(mode == "large" ? 2048 : 32);
    run_left();
    run_right();
    run_shared();
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(plugin, "run_plugin"))();
    return 0;
}
