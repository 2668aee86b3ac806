// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
// The few kernel fields that the program reads. libbpf finds their real offsets in the running kernel's BTF.

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node { const char *name; __u64 id; };
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; };
struct cgroup { struct cgroup_subsys_state self; int level; struct kernfs_node *kn; };
struct css_set { struct cgroup *dfl_cgrp; };

struct timespec64 { __s64 tv_sec; };
struct inode { __s64 i_size; __s64 i_mtime_sec; };       // from Linux 6.11
struct inode___6_7 { struct timespec64 __i_mtime; };
struct inode___older { struct timespec64 i_mtime; };
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; };
struct mm_struct { unsigned long arg_start, arg_end, env_end; struct file *exe_file; };

struct pt_regs { unsigned long bx; };
struct thread_info { unsigned long flags; __u32 status; };
struct task_struct {
	struct thread_info thread_info;
	int pid, tgid;
	struct task_struct *real_parent;
	struct mm_struct *mm;
	struct css_set *cgroups;
};

#pragma clang attribute pop
