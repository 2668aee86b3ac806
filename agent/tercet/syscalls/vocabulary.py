"""The tokens that calls fold to, so that a program reads the same on every architecture and C library."""

import re

import numpy as np

from tercet.arrays import Flags

# Each word is a token, then the other calls that fold to it. Width suffixes (`stat64`, `getuid32`, `futex_time64`)
# need no entry. Stored files name their tokens, so the order is free to change.
_FOLDS = """
read readv pread,preadv,preadv2 write writev pwrite,pwritev,pwritev2 open,openat,openat2,creat close close_range
stat,lstat,fstat,newfstat,newstat,newlstat,fstatat,newfstatat,statx,oldstat,oldlstat,oldfstat
statfs,fstatfs,ustat,sysfs,statmount,listmount access,faccessat,faccessat2 lseek,_llseek,llseek readlink,readlinkat
getdents,readdir getcwd chdir,fchdir chroot,pivot_root umask ioctl fcntl flock dup,dup2,dup3 pipe,pipe2
sendfile splice,tee,vmsplice copy_file_range fsync,fdatasync,sync_file_range,sync_file_range2,arm_sync_file_range
sync,syncfs truncate,ftruncate fallocate fadvise,fadvise64_64,arm_fadvise64_64,readahead,cachestat
mkdir,mkdirat unlink,unlinkat,rmdir rename,renameat,renameat2 link,linkat symlink,symlinkat mknod,mknodat
chmod,fchmod,fchmodat,fchmodat2 chown,fchown,lchown,fchownat utime,utimes,utimensat,futimesat
getxattr,lgetxattr,fgetxattr,listxattr,llistxattr,flistxattr,getxattrat,listxattrat
setxattr,lsetxattr,fsetxattr,removexattr,lremovexattr,fremovexattr,setxattrat,removexattrat
name_to_handle_at open_by_handle_at inotify_init,inotify_init1 inotify_add_watch inotify_rm_watch
fanotify,fanotify_init,fanotify_mark quotactl,quotactl_fd
mount,fsopen,fsconfig,fsmount,fspick,open_tree,move_mount,mount_setattr umount,umount2 swapon,swapoff

brk mmap,mmap2,old_mmap munmap mremap mprotect,pkey_mprotect madvise,process_madvise msync mincore
mlock,mlock2,mlockall,munlock,munlockall memfd_create,memfd_secret userfaultfd membarrier
mempolicy,mbind,get_mempolicy,set_mempolicy,set_mempolicy_home_node,migrate_pages,move_pages
pkey,pkey_alloc,pkey_free,mseal,map_shadow_stack,remap_file_pages,subpage_prot

poll,ppoll,pause select,_newselect,newselect,pselect6,oldselect epoll_wait,epoll_pwait,epoll_pwait2,epoll_wait_old
epoll_create,epoll_create1 epoll_ctl,epoll_ctl_old eventfd,eventfd2
futex,futex_wait,futex_waitv,futex_wake,futex_requeue
nanosleep,clock_nanosleep sched_yield restart_syscall io_setup,io_destroy,io_cancel io_submit io_getevents,io_pgetevents
io_uring_setup,io_uring_register io_uring_enter

socket socketpair bind listen accept,accept4 connect shutdown getsockname getpeername getsockopt setsockopt
sendto,send recvfrom,recv sendmsg,sendmmsg recvmsg,recvmmsg socketcall

ipc semget semop,semtimedop semctl msgget msgsnd msgrcv msgctl shmget shmat shmdt shmctl
mq_open,mq_unlink,mq_notify,mq_getsetattr mq_timedsend mq_timedreceive

clone,clone3,fork,vfork execve,execveat exit,_exit exit_group wait,wait4,waitid,waitpid
kill,pidfd_send_signal,rt_sigqueueinfo tgkill,tkill,rt_tgsigqueueinfo pidfd_open,process_mrelease
ptrace,process_vm_readv,process_vm_writev,pidfd_getfd,kcmp prctl personality seccomp
landlock,landlock_create_ruleset,landlock_add_rule,landlock_restrict_self
lsm,lsm_get_self_attr,lsm_set_self_attr,lsm_list_modules unshare setns
set_tls,arch_prctl,set_thread_area,get_thread_area,get_tls set_tid_address set_robust_list,get_robust_list rseq
sigaction,rt_sigaction,signal sigprocmask,rt_sigprocmask,sgetmask,ssetmask sigreturn,rt_sigreturn
sigsuspend,rt_sigsuspend sigtimedwait,rt_sigtimedwait sigpending,rt_sigpending sigaltstack signalfd,signalfd4

getpid gettid getppid getpgid,getpgrp,getsid setpgid setsid getuid geteuid getgid getegid getresuid getresgid getgroups
setuid,setreuid,setresuid setgid,setregid,setresgid setfsuid,setfsgid setgroups capget capset
keyctl,add_key,request_key rlimit,getrlimit,ugetrlimit,setrlimit,prlimit getrusage times sysinfo
uname,olduname,oldolduname getrandom getcpu getpriority,ioprio_get setpriority,nice,ioprio_set
sched_getaffinity sched_setaffinity sched_setscheduler,sched_setparam,sched_setattr
sched_getscheduler,sched_getparam,sched_getattr,sched_get_priority_max,sched_get_priority_min,sched_rr_get_interval

clock_gettime gettimeofday time clock_getres setitimer,alarm,getitimer timer_create,timer_delete
timer_settime,timer_gettime,timer_getoverrun timerfd_create,timerfd timerfd_settime,timerfd_gettime
settime,clock_settime,settimeofday,stime adjtimex,clock_adjtime

module,init_module,finit_module,delete_module,create_module reboot,kexec_load,kexec_file_load,sys_kexec_load bpf
perf_event_open,perf_counter_open syslog sethostname,setdomainname acct vhangup ioperm,iopl,modify_ldt,vm86,vm86old
cacheflush,riscv_flush_icache,riscv_hwprobe
"""
_FAMILIES = [word.split(",") for word in _FOLDS.split()]
_WIDTH_SUFFIX = re.compile(r"(_time64|64|32)$")

TOKENS = ("", "unknown", *(family[0] for family in _FAMILIES))
PADDING, UNKNOWN = 0, 1
CLOCK_READS = frozenset({"clock_gettime", "gettimeofday", "time"})  # the vDSO hides these on most systems

_TOKEN_OF = {name: token for token, family in enumerate(_FAMILIES, 2) for name in family}


def token_of(name: str) -> int:
    """The token of a call, by any name that the kernel, strace or the audit tools give it."""
    return _TOKEN_OF.get(name) or _TOKEN_OF.get(_WIDTH_SUFFIX.sub("", name), UNKNOWN)


def tokens_named(names: str) -> list[int]:
    """The tokens in a space-separated list of their names."""
    return [TOKENS.index(name) for name in names.split()]


def token_flags(names: str) -> Flags:
    """A table by token that is true for those named."""
    return np.isin(np.arange(256), tokens_named(names))
