/* ranks SECONDS [SIGNAL]: the last rank computes for that long, then raises the signal. The others wait idly. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int rank, size, done = 0;
    MPI_Request barrier;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    while (rank == size - 1 && clock() < atol(arguments[1]) * CLOCKS_PER_SEC) {}
    if (rank == size - 1 && count > 2) raise(atoi(arguments[2]));
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (; !done; usleep(50000)) MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
