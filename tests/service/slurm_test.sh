#!/usr/bin/env bash
# Runs examples/cluster/tune.sbatch under a real Slurm with two nodes. Their GPUs are plain files, so configs are
# shipped or predicted. The cluster has a network and process numbers of its own, and ends with this script.
set -euo pipefail
PATH=$PATH:/usr/sbin
isolated=(unshare --net --uts --pid --fork --mount-proc --kill-child)
if [[ ${1-} != inside ]]; then
  if ! command -v slurmctld >/dev/null || ((EUID != 0)) || ! "${isolated[@]}" true; then
    echo "skipped: needs Slurm, and root's right to make namespaces"
    exit 77
  fi
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  "${isolated[@]}" "$0" inside "$work" || { tail -n 20 "$work"/*.log "$work"/*.out && false; }
  exit
fi

checkout=$PWD
cd "$2"
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm resolves no names on a machine whose only address is 127.0.0.1
mkdir state a b
touch gpu{0,1,2,3}
export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/%n.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=a NodeAddr=127.0.0.1 NodeHostname=localhost Port=17001 CPUs=16 Gres=gpu:2
NodeName=b NodeAddr=127.0.0.1 NodeHostname=localhost Port=17002 CPUs=16 Gres=gpu:2
PartitionName=all Nodes=a,b Default=YES State=UP
END
printf 'NodeName=%s Name=gpu File=%s\n' a "$PWD/gpu[0-1]" b "$PWD/gpu[2-3]" >gres.conf
echo CgroupPlugin=cgroup/v1 >cgroup.conf  # none is used, but version 2 would look for systemd
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \
  --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed" 2>munged.log
slurmctld
slurmd -N a
slurmd -N b

workload=(gemm m=1,2,3,4,5,16 n=4096 k=4096 dtype=fp8 --gpu h100 --jobs 1)
finish() { while [[ -n $(squeue --noheader) ]]; do sleep 0.2; done; }
export -f finish

sbatch "$checkout/examples/cluster/tune.sbatch" steps "${workload[@]}"
sbatch --array=0-1 --wrap="warptune tune ${workload[*]} --shard auto --cache 'array-{shard}.db'"
warptune tune "${workload[@]}" --cache whole.db >/dev/null
timeout 200 bash -c finish

[[ $(grep -ho '^Shard [0-9/]* has [0-9]*' ./*.out | sort | cut -d' ' -f2,4 | xargs) == "0/2 3 0/4 2 1/2 3 1/4 2 2/4 1 3/4 1" ]]
warptune import array-1.db array-0.db --cache array.db
for merged in steps/table.db array.db; do
  diff <(warptune export --cache whole.db) <(warptune export --cache "$merged")
done
