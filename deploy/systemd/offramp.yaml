# /usr/share/doc/offramp/docs/settings.md lists every setting. After a change: systemctl restart offramp

# On any other address, such as 0.0.0.0:8640, clients need a key. The first is in /var/lib/offramp/admin.key.
http: 127.0.0.1:8640

# budget:
#   max_cpu_cores: 1
# streams:
#   drive: {url: "rtsp://viewer:secret@camera.example/live", max_fps: 5}
