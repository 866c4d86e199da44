#include "os/entry.h"

int main(int argc, char** argv) { return ferry_command(argc, argv); }
