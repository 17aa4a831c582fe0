#!/usr/bin/env bash
# A real Slurm with the hosts login, node1 and node2, of four CPUs each. It runs as the first process of new
# namespaces, so nothing outside can reach it, and all of it ends with this script.
# usage: real_slurm.sh FOLDER [LINE OF slurm.conf]...
set -euo pipefail
folder=$1
mkdir -p "$folder"/{state,node1,node2}
hostname login
ip link set lo up
# MPI does not use the loopback between hosts.
ip link add lan type veth peer name lan-end
ip address add 192.0.2.1/24 dev lan
ip link set lan up
ip link set lan-end up
printf '127.0.0.1 localhost\n192.0.2.1 login\n' >"$folder/hosts"
for node in 1 2; do
  ip address add "192.0.2.1$node/24" dev lan
  echo "192.0.2.1$node node$node" >>"$folder/hosts"
done
mount --bind "$folder/hosts" /etc/hosts
# Hosts and process ids have the same names in every such cluster, and MPI names files after them.
mount -t tmpfs tmpfs /dev/shm

export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
TmpFS=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MessageTimeout=60
NodeName=node1 Port=7001 CPUs=4
NodeName=node2 Port=7002 CPUs=4
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
CONF
printf '%s\n' "${@:2}" >>"$SLURM_CONF"
if grep -q '^cgroup ' /proc/mounts; then
  echo CgroupPlugin=cgroup/v1 >"$folder/cgroup.conf"
fi

wait_until() {
  timeout 60 sh -c "until $1; do sleep 0.1; done" >/dev/null 2>&1 || { tail "$folder"/*.log >&2; exit 1; }
}

slurmctld -D >"$folder/slurmctld.log" 2>&1 &
wait_until 'scontrol ping'
for node in node1 node2; do
  unshare --uts sh -c "hostname $node && exec slurmd -D -N $node" >"$folder/$node.log" 2>&1 &
done
wait_until "sinfo --partition=main --format='%D %T' | grep -x '2 idle'"
echo ready
# The test holds the other end of this pipe.
read -r
