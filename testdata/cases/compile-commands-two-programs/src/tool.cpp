int tool_version()
{
    return 0;
}

int main()
{
    return tool_version();
}
