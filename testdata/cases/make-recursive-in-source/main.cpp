extern "C" int run_blend();

int main()
{
    return run_blend();
}
