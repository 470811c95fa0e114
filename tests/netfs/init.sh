#!/bin/busybox sh
# The guest's first process. The servers are started later, by the file systems that are asked for.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox HOME=/root XDG_CACHE_HOME=/cache
/bin/busybox mkdir -p /busybox /dev /proc /sys /tmp /run /root /export /var/log/samba
/bin/busybox --install -s /busybox
set -e
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
# The nodes have mount namespaces of their own, and must see what is mounted later.
mkdir /mnt
mount -t tmpfs mnt /mnt
mount --make-shared /mnt
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:\n_rpc:x:100:65534::/:\n' >/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group
echo '127.0.0.1 localhost guest' >/etc/hosts
hostname guest
/sbin/ip link set lo up
/sbin/modprobe -a virtio_pci virtio_console crc32c_generic ext4 loop sch_netem
# ext4 uses an inode number again at once, which tmpfs does not.
/sbin/modprobe brd rd_nr=1 rd_size=262144
/sbin/mke2fs -q -m 0 -t ext4 -b 4096 -O ^has_journal,^metadata_csum -N 100000 /dev/ram0
mount /dev/ram0 /export

port() { echo "/dev/$(basename "$(dirname "$(grep -lx "$1" /sys/class/virtio-ports/*/name)")")"; }
for node in a b; do
    unshare -pfm --propagation slave sh -c 'mount -t proc proc /proc && python3 -IS /agent.py; exit' \
        <>"$(port $node)" >&0 &
done
python3 -IS /agent.py <>"$(port observer)" >&0
