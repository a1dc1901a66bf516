"""Usage: drmaa_job.py LIBRARY OPTIONS COMMAND [ARGUMENTS]. Runs one job through DRMAA, and prints how it ended."""

import ctypes
import sys

library, options, command, *arguments = (word.encode() for word in sys.argv[1:])
drmaa, complaint = ctypes.CDLL(library.decode()), ctypes.create_string_buffer(1024)


def call(name, *values):
    if getattr(drmaa, f"drmaa_{name}")(*values, complaint, ctypes.c_size_t(len(complaint))):
        sys.exit(f"{name}: {complaint.value.decode()}")


def asked(name):
    answer = ctypes.c_int()
    call(name, ctypes.byref(answer), status)
    return answer.value


template, status = ctypes.c_void_p(), ctypes.c_int()
job, ended = ctypes.create_string_buffer(128), ctypes.create_string_buffer(128)
call("init", None)
call("allocate_job_template", ctypes.byref(template))
call("set_attribute", template, b"drmaa_remote_command", command)
call("set_attribute", template, b"drmaa_native_specification", options)
call("set_vector_attribute", template, b"drmaa_v_argv", (ctypes.c_char_p * (len(arguments) + 1))(*arguments, None))
call("run_job", job, ctypes.c_size_t(len(job)), template)
print(f"job {job.value.decode()}", file=sys.stderr)
call("wait", job, ended, ctypes.c_size_t(len(ended)), ctypes.byref(status), ctypes.c_long(90), None)
print("aborted" if asked("wifaborted") else f"exited {asked('wexitstatus')}" if asked("wifexited") else "signalled")
call("exit")
