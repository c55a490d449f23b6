#!/bin/bash
# Runs inside the emulated machine, once per boot.
cd /opt/check || exit
export PATH=/opt/mien/bin:$PATH
tls=(-h localhost -p 8883 --cafile credentials/ca.pem)
read_password() { sed -n 's/^password = "\(.*\)"/\1/p' "credentials/$1.toml"; }
subscriber=("${tls[@]}" -u subscriber -P "$(read_password subscriber)")
admin=("${tls[@]}" -u mien -P "$(read_password admin)")

check() {
    local description=$1
    shift
    if "$@"; then
        echo "check: ok after $SECONDS s, $description"
    else
        journalctl -u mien -u mien-setup -u mosquitto --no-pager | tail -40
        echo "check: FAILED, $description"
        exit 1
    fi
}
wait_for_message() { grep -q -m1 -E "$2" < <(mosquitto_sub "${subscriber[@]}" -t "mien/hall/$1" -W 120 "${@:3}"); }
load_camera_module() { wait_for_message health '"camera":"failed"' && modprobe vivid && wait_for_message health '"camera":"ok"'; }
switch_camera() {
    mosquitto_pub "${admin[@]}" -q 1 -t mien/hall/request/camera -m "$1" && wait_for_message health "\"camera\":\"$2\""
}
push_update() { mienctl push "$1" --device hall --config credentials/admin.toml --broker mqtts://localhost; }
refuses_anonymous_clients() { ! mosquitto_sub -t '#' -E && ! mosquitto_sub "${tls[@]}" -t '#' -E; }
has_no_clear_text_listener() { [[ $(awk '$2 ~ /:075B$/ && $4 == "0A" { print $2 }' /proc/net/tcp*) == 0100007F:075B ]]; }
refuses_subscriber_request() {
    mosquitto_pub "${subscriber[@]}" -V 5 -q 1 -t mien/hall/request/camera -m OFF 2>&1 | grep -q 'Not authorized'
}
run_check_as_service_user() {
    systemctl stop mien && runuser -u mien -- mien check --config /etc/mien/mien.toml
}
restarts_after_kill() {
    systemctl kill --signal=KILL mien
    wait_for_message availability offline && wait_for_message availability online &&
        wait_for_message health '"camera":"off"' &&
        [[ $(systemctl show -P NRestarts mien) -ge 1 ]]
}
play_clip() {
    mkdir -p /run/systemd/system/mien.service.d
    printf '[Service]\nExecStart=\nExecStart=%s\n' \
        '/opt/mien/bin/mien run --config /etc/mien/mien.toml --source /opt/check/clip.mp4 --loop' \
        >/run/systemd/system/mien.service.d/clip.conf
    systemctl daemon-reload && systemctl restart mien
}
queue_events_without_broker() {
    mosquitto_sub "${subscriber[@]}" -c -i check -q 1 -t 'mien/hall/event/#' -E && systemctl stop mosquitto && sleep 10
}

check 'the service is ready' systemctl is-active --quiet mien
check 'it reads a camera whose module is loaded after its start' load_camera_module
if [[ -e first-boot-done ]]; then
    check 'the pushed bundle and release survived the power cut' wait_for_message health '"version":"99.0".*"model":"2"'
    check 'the open events were ended' wait_for_message 'event/#' '"name":"present".*"recovered":true' -c -i check -q 1
    check 'the journal survived' sh -c 'journalctl -b -1 -u mien | grep -q "sending frames"'
    systemctl stop mien
    check 'Arm gives the results of x86' sh -c 'mien analyze clip.mp4 -o guest.csv && python compare.py host.csv guest.csv'
    echo 'check: second boot passed'
    exit
fi
# The emulator is much faster while the camera is off.
check 'the administrator switches the camera off' switch_camera OFF off
check 'the settings and keys have left the boot partition' test -z "$(ls /boot/firmware/mien*)"
check 'its broker refuses anonymous clients' refuses_anonymous_clients
check 'its broker takes clear text on loopback only' has_no_clear_text_listener
check 'its broker refuses a request from the subscriber account' refuses_subscriber_request
check 'its broker is announced by mDNS' sh -c 'journalctl -u avahi-daemon | grep -q "mien.service) successfully established"'
check 'its memory is not swapped' grep -qx 0 /sys/fs/cgroup/system.slice/mien.service/memory.swap.max
check "hardening scores 2.0 or lower: $(systemd-analyze security mien | tail -1)" \
    sh -c 'systemd-analyze security --threshold=20 mien >/dev/null'
check 'it restarts after a kill, with the camera still off' restarts_after_kill
check 'it takes a signed bundle' push_update new.mien
check 'it takes a signed software release' push_update release.whl
check 'the administrator switches the camera on' switch_camera ON ok
check "mien check passes as the service's user, on $(uname -m) under $(python -V)" run_check_as_service_user
check 'it plays a clip' play_clip
check 'it publishes a smile' wait_for_message event/gesture/smile '"phase":"start"'
check 'it runs without its broker' queue_events_without_broker
# The outbox must sync its own file, so only the check's files are synced here.
touch first-boot-done && sync first-boot-done . /var/lib/mosquitto/* && journalctl --sync
echo 'check: first boot passed'
