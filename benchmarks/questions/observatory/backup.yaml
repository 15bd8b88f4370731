# Nightly backup of raw frames
destination: /archive/frames
start_time: "07:15"
keep_days: 400
compression: zstd
