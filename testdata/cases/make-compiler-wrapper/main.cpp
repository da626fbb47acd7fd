extern "C" int run_damp();

int main()
{
    return run_damp();
}
