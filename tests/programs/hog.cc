// hog WHAT AMOUNT: uses memory, threads, stack or CPU time, or crashes.
#include <cstdlib>
#include <ctime>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

static int descend(long kilobytes) {
    volatile char frame[1 << 10] = {1};
    return kilobytes ? descend(kilobytes - 1) + frame[0] : 0;
}

int main(int, char **arguments) {
    std::string what = arguments[1];
    long amount = std::atol(arguments[2]);
    std::vector<std::thread> threads;
    if (what == "memory") return std::vector<char>(amount << 20).back();
    if (what == "threads") while (amount--) threads.emplace_back(sleep, 1);
    if (what == "openmp") {
#pragma omp parallel num_threads(amount)
        sleep(1);
    }
    if (what == "stack") descend(amount << 10);
    if (what == "cpu") while (std::clock() < amount * CLOCKS_PER_SEC) {}
    if (what == "null") return *reinterpret_cast<volatile int *>(amount);
    if (what == "instruction") asm(".long 0x00000b0f");  // Undefined on x86 and on Arm.
    for (auto &thread : threads) thread.join();
}
