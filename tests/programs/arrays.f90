! arrays WHAT MEGABYTES: an automatic array, an allocated one, or a write through a null pointer.
program arrays
    character(20) :: what, amount
    integer(8) :: megabytes
    real(8), allocatable :: heap(:)
    real(8), pointer :: nowhere => null()
    call get_command_argument(1, what)
    call get_command_argument(2, amount)
    read (amount, *) megabytes
    if (what == "automatic") call automatic(megabytes * 131072)
    if (what == "allocate") allocate (heap(megabytes * 131072))
    if (what == "null") nowhere = 1
contains
    subroutine automatic(count)
        integer(8) :: count
        real(8) :: work(count)
        call random_number(work)
        print *, sum(work) > 0
    end subroutine
end program
