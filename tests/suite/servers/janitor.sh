# Clears up the folder $1 when standard input closes, as it does however the test process ends.
# The last line read is the id of the process that still runs there, or is empty.

end_tree() {
    kill -STOP "$1" || return
    for child in $(pgrep -P "$1"); do end_tree "$child"; done
    kill -KILL "$1"
}

running=
while read -r line; do running=$line; done
[ -n "$running" ] && end_tree "$running"

# PostgreSQL's shared memory outlives SIGKILL. The seventh line of this file has its key and its id.
segment=$(sed -n '7s/.* //p' "$1/data/postmaster.pid")
[ -n "$segment" ] && ipcrm -m "$segment"

# A process that is dying may still add a file.
rm -rf "$1" || { sleep 1 && rm -rf "$1"; }
