extern "C" int run_gain();

int main()
{
    return run_gain();
}
