void (*hook)();

int main() { hook(); }
