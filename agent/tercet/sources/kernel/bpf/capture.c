// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
// Writes the calls of watched tasks, and their forks, execs and exits, to one ring. records.py reads it.
// The kernel lends its tracing helpers only to GPL-compatible programs, hence this folder's licence.

#include <linux/bpf.h>
#include <stdbool.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include "kernel.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define RING (8 << 20)
#define CELL 16             // every record, with the ring's 8-byte header, fills whole cells; a call fills one
#define RATION (256 << 10)  // what one process or cgroup may add to a crowded ring between two reads
#define NAME 256
#define TEXT 4096
#define LEVELS 16           // a watched cgroup lies less deep than this; its descendants may lie deeper
#define ANYWHERE 0          // the parent in a rule that names a unit
#define MOUNT_ROOT 1

enum kind { SEEN = 1, EXEC, FORK, THREAD, EXIT, GAP };
enum table { NATIVE = 0, COMPAT = 1 << 10, X32 = 2 << 10, SPECIAL = 3 << 10 };
enum special { SOCKETCALL = 0, IPC = 256, ARM_PRIVATE = 512, INVALID = 1023 };

struct mark {
	__u64 time;
	__u8 kind, after_gap;
	__u32 task, other, process;  // `other` is the parent, or the id that an exec's caller had
};

struct description {
	struct mark mark;
	__s64 size, modified;
	__u16 unit, invoked, executable, arguments;  // lengths within `text`
	char text[4 * TEXT];
};

struct rule { __u32 parent; char name[NAME]; };
struct verdict { __u32 node, watched; };
struct scratch { struct description description; struct rule rule; __u64 lineage[LEVELS]; };
struct ration { __u64 read_position, used; };

struct watch {
	__u64 cgroup;      // the id that the verdict holds for
	const char *unit;
	bool watched, announced, described, gap;
};

struct { __u64 mount_root, own_cgroup, namespace_device, namespace_inode, own_pid; } settings SEC(".data.settings");
struct { __u64 calls, last_task; } lost SEC(".data.lost");
__u32 agent;  // its id outside any pid namespace

#define MAP(kind, entries, key_type, value_type) \
	struct { __uint(type, kind); __uint(max_entries, entries); __type(key, key_type); __type(value, value_type); }

struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, RING); } ring SEC(".maps");
MAP(BPF_MAP_TYPE_HASH, 1024, struct rule, struct verdict) rules SEC(".maps");
MAP(BPF_MAP_TYPE_LRU_HASH, 4096, __u64, struct ration) rations SEC(".maps");
MAP(BPF_MAP_TYPE_PERCPU_ARRAY, 2, __u32, struct scratch) scratches SEC(".maps");  // one for each hook that needs one
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct watch);
} watches SEC(".maps");

// ---- Which tasks are watched

static __always_inline bool is_agent(struct task_struct *task, struct watch *watch)
{
	static __u64 agent_cgroup;
	struct bpf_pidns_info ids = {};

	if (!bpf_get_ns_current_pid_tgid(settings.namespace_device, settings.namespace_inode, &ids, sizeof(ids)) &&
	    ids.tgid == settings.own_pid) {
		agent = task->tgid;
		agent_cgroup = watch->cgroup;
		return true;
	}
	return watch->cgroup == settings.own_cgroup || (watch->cgroup == agent_cgroup && task->real_parent->tgid == agent);
}

static __always_inline bool names_a_unit(const char *name, long size)
{
	char tail[8] = {};

	if (size < 8)
		return false;
	bpf_probe_read_kernel(tail, 6, name + size - 7);
	return *(__u64 *)tail == *(__u64 *)"ervice\0" || *(__u64 *)tail == *(__u64 *)".scope\0";
}

// Rules hold names, not ids, so a restarted unit is watched from its first call. Paths form a tree of rules.
static __noinline void judge(struct cgroup *cgroup, struct watch *watch, struct scratch *scratch)
{
	__u32 node = ANYWHERE;
	int depth = 0;

	for (int step = 0; step < 1024 && BPF_CORE_READ(cgroup, level) >= LEVELS; step++)
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	for (; depth < LEVELS && cgroup; depth++) {
		scratch->lineage[depth] = (__u64)BPF_CORE_READ(cgroup, kn);
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	while (depth-- > 0) {
		struct kernfs_node *folder = (void *)scratch->lineage[depth & (LEVELS - 1)];
		const char *name = BPF_CORE_READ(folder, name);
		bool is_root = BPF_CORE_READ(folder, id) == settings.mount_root;
		struct verdict *verdict;

		__builtin_memset(&scratch->rule, 0, sizeof(scratch->rule));
		if (!is_root && names_a_unit(name, bpf_probe_read_kernel_str(scratch->rule.name, NAME, name)) && !watch->unit)
			watch->unit = name;
		if ((verdict = bpf_map_lookup_elem(&rules, &scratch->rule)))  // a unit, or the root's empty name
			watch->watched |= verdict->watched;
		scratch->rule.parent = node;
		verdict = node == ANYWHERE ? 0 : bpf_map_lookup_elem(&rules, &scratch->rule);
		if (verdict)
			watch->watched |= verdict->watched;
		node = is_root ? MOUNT_ROOT : verdict ? verdict->node : ANYWHERE;
	}
}

// ---- Sharing the ring

static __noinline bool within_ration(__u64 owner, __u64 bytes)
{
	struct ration fresh = { bpf_ringbuf_query(&ring, BPF_RB_CONS_POS), bytes };
	struct ration *ration = bpf_map_lookup_elem(&rations, &owner);

	if (!ration || ration->read_position != fresh.read_position)
		return !bpf_map_update_elem(&rations, &owner, &fresh, BPF_ANY);
	return (ration->used += bytes) <= RATION;
}

// The last quarter of the ring is rationed by process, and the last eighth by cgroup too, against a flood of forks.
// Marks escape the first ration, so what a flooding process starts is still seen.
static __always_inline bool has_room(struct task_struct *task, struct watch *watch, bool is_call, __u64 bytes)
{
	__u64 filled = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (filled < RING / 4 * 3)
		return true;
	if (filled + bytes >= RING || (is_call && !within_ration(task->tgid, bytes)))
		return false;
	return filled < RING / 8 * 7 || within_ration(watch->cgroup | 1ULL << 63, bytes);
}

// ---- Marks

static __always_inline bool send(struct task_struct *task, struct watch *watch, struct mark *mark, __u64 size)
{
	mark->time = bpf_ktime_get_boot_ns();
	mark->after_gap = watch->gap;
	mark->process = task->tgid;
	watch->gap = !has_room(task, watch, false, size) || bpf_ringbuf_output(&ring, mark, size, BPF_RB_NO_WAKEUP);
	return !watch->gap;
}

static __noinline bool send_mark(struct task_struct *task, struct watch *watch, int kind, int subject)
{
	struct mark mark;

	__builtin_memset(&mark, 0, sizeof(mark));
	mark.kind = kind;
	mark.task = subject;
	mark.other = task->pid;
	return send(task, watch, &mark, sizeof(mark));
}

static __always_inline __u16 length_of(long copied)
{
	return copied > 0 ? copied : 0;
}

// The names from the file up to the root of its mount namespace, each with its NUL.
static __noinline void copy_path(struct file *file, struct description *out)
{
	struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
	__u64 inner = __builtin_preserve_field_info(((struct mount *)0)->mnt, BPF_FIELD_BYTE_OFFSET);
	struct mount *mount = (void *)BPF_CORE_READ(file, f_path.mnt) - inner;

	out->executable = 0;
	for (int step = 0; step < 48 && entry; step++) {
		struct dentry *parent = BPF_CORE_READ(entry, d_parent);
		__u64 at = (out->unit + out->invoked + out->executable) & (2 * TEXT - 1);

		if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			struct mount *outer = BPF_CORE_READ(mount, mnt_parent);

			entry = outer == mount ? 0 : BPF_CORE_READ(mount, mnt_mountpoint);
			mount = outer;
		} else if (out->executable < TEXT - NAME) {
			out->executable += length_of(bpf_probe_read_kernel_str(out->text + at, NAME, BPF_CORE_READ(entry, d_name.name)));
			entry = parent == entry ? 0 : parent;
		}
	}
}

static __always_inline __s64 modified(struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec);
	if (bpf_core_field_exists(((struct inode___6_7 *)inode)->__i_mtime))
		return BPF_CORE_READ((struct inode___6_7 *)inode, __i_mtime.tv_sec);
	return BPF_CORE_READ((struct inode___older *)inode, i_mtime.tv_sec);
}

// A task describes itself, so even one that is older than the agent needs no access to its /proc entry.
static __noinline void describe(struct task_struct *task, struct watch *watch, struct description *out)
{
	struct mm_struct *memory = BPF_CORE_READ(task, mm);
	struct file *file = BPF_CORE_READ(memory, exe_file);
	__u64 start = BPF_CORE_READ(memory, arg_start), size = BPF_CORE_READ(memory, arg_end) - start, at;

	out->mark.task = task->pid;
	out->size = BPF_CORE_READ(file, f_inode, i_size);
	out->modified = modified(BPF_CORE_READ(file, f_inode));
	out->unit = length_of(bpf_probe_read_kernel_str(out->text, NAME, watch->unit));
	// execve leaves the path that it was given just above the environment, where a new process title spares it.
	out->invoked = length_of(bpf_probe_read_user_str(out->text + (out->unit & (2 * NAME - 1)), TEXT - NAME,
							 (void *)BPF_CORE_READ(memory, env_end)));
	copy_path(file, out);
	at = (out->unit + out->invoked + out->executable) & (2 * TEXT - 1);
	size = size < TEXT ? size : TEXT - 1;
	barrier_var(size);
	out->arguments = bpf_probe_read_user(out->text + at, size & (TEXT - 1), (void *)start) ? 0 : size;
	size = __builtin_offsetof(struct description, text) + at + out->arguments;
	size = ((size + 7) & (4 * TEXT - CELL)) + 8;
	watch->described = send(task, watch, &out->mark, size);
	watch->announced |= watch->described;
}

// ---- Hooks

static __always_inline struct watch *storage_of(struct task_struct *task)
{
	return bpf_task_storage_get(&watches, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline bool is_watched(struct task_struct *task, struct watch *watch, __u32 hook)
{
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	struct scratch *scratch;

	if (watch->cgroup != cgroup->kn->id && (scratch = bpf_map_lookup_elem(&scratches, &hook))) {
		watch->cgroup = cgroup->kn->id;
		watch->unit = 0;
		watch->watched = watch->described = false;
		if (!is_agent(task, watch))
			judge(cgroup, watch, scratch);
		if (watch->announced && !watch->watched)
			watch->announced = !send_mark(task, watch, EXIT, task->pid);
	}
	return watch->watched;
}

static __always_inline void introduce(struct task_struct *task, struct watch *watch, __u32 hook, int kind, int other)
{
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &hook);

	if (scratch) {
		scratch->description.mark.kind = kind;
		scratch->description.mark.other = other;
		describe(task, watch, &scratch->description);
	}
}

// Twelve bits for the table and the number. The table belongs to the call: a 64-bit x86 program can use `int 0x80`.
static __always_inline __u64 code_of(struct task_struct *task, struct pt_regs *registers, __u32 number)
{
#ifdef __TARGET_ARCH_x86_64
	bool compat = task->thread_info.status & 0x0002;  // TS_COMPAT

	if (compat && (number == 102 || number == 117)) {
		__u32 call = number == 102 ? registers->bx : registers->bx & 0xffff;

		return SPECIAL | (number == 102 ? SOCKETCALL : IPC) | (call < 256 ? call : 0);
	}
	if (!compat && (number ^ 0x40000000) < 1024)
		return X32 | (number & 1023);
#else
	bool compat = task->thread_info.flags & 1 << 22;  // TIF_32BIT

	if (compat && (number ^ 0x0f0000) < 256)
		return SPECIAL | ARM_PRIVATE | (number & 255);
#endif
	return number < 1024 ? (compat ? COMPAT : NATIVE) | number : SPECIAL | INVALID;
}

SEC("tp_btf/sys_enter")
int on_call(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watch *watch = storage_of(task), spare = {};
	__u64 *call;

	// The kernel refuses storage when memory is short or its lock is busy. Such a call is lost, and counted too.
	if (!is_watched(task, watch ?: &spare, 0))
		return 0;
	if (watch && has_room(task, watch, true, CELL)) {
		if (!watch->described)
			introduce(task, watch, 0, SEEN, task->real_parent->tgid);
		else if (watch->gap)
			send_mark(task, watch, GAP, task->pid);
		if (!watch->gap && (call = bpf_ringbuf_reserve(&ring, sizeof(*call), 0))) {
			__u64 code = code_of(task, (void *)arguments[0], arguments[1]);

			*call = bpf_ktime_get_boot_ns() >> 12 << 34 | code << 22 | task->pid;
			bpf_ringbuf_submit(call, BPF_RB_NO_WAKEUP);
			return 0;
		}
	}
	if (watch)
		watch->gap = true;
	lost.last_task = task->pid;
	__sync_fetch_and_add(&lost.calls, 1);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watch *watch = storage_of(task);

	if (watch && is_watched(task, watch, 1))
		introduce(task, watch, 1, EXEC, arguments[1]);
	return 0;
}

// A child whose fork is not recorded describes itself at its first call.
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf(), *child = (void *)arguments[1];
	struct watch *watch = bpf_task_storage_get(&watches, task, 0, 0);

	if (watch && watch->watched && watch->described &&
	    send_mark(task, watch, child->tgid == task->tgid ? THREAD : FORK, child->pid))
		bpf_task_storage_get(&watches, child, watch, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watch *watch = bpf_task_storage_get(&watches, task, 0, 0);

	if (watch && watch->announced)
		send_mark(task, watch, EXIT, task->pid);
	return 0;
}
