# The bundles that ship with the agent. own-recordings.yaml explains the settings.
extends: own-recordings
title: The shipped bundles, on fold 4 of ADFA-LD
note: >-
  A trace's score is that of its worst window. The attacks here include bystanders and wait loops, which the bundles
  are not trained to flag; `alerts` in each metrics.json counts them apart.
engine: edge.adfa
terms: >-
  Trained on ADFA-LD (G. Creech and J. Hu, UNSW), which is free for academic research; commercial use is prohibited.

# ADFA-LD is from i386, where one call stands for every socket operation and one for all of System V IPC.
folds: {
  socket: socketcall, socketpair: socketcall, bind: socketcall, listen: socketcall, accept: socketcall,
  connect: socketcall, shutdown: socketcall, getsockname: socketcall, getpeername: socketcall,
  getsockopt: socketcall, setsockopt: socketcall, sendto: socketcall, recvfrom: socketcall, sendmsg: socketcall,
  recvmsg: socketcall, semget: ipc, semop: ipc, semctl: ipc, msgget: ipc, msgsnd: ipc, msgrcv: ipc, msgctl: ipc,
  shmget: ipc, shmat: ipc, shmdt: ipc, shmctl: ipc
}

imitations: 50000
rounds: 4
false_alarms: 0.005
