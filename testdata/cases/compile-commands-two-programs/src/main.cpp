extern "C" int run_clip();

int main()
{
    return run_clip();
}
