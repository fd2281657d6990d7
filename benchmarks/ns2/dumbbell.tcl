# The dumbbell of simulator_speed.py, with ns-2's fastest settings. Prints the data packets sent.
lassign $argv flows rate_bps queue_packets duration_s variant scheduler
remove-all-packet-headers
add-packet-header Flags IP TCP
set ns [new Simulator]
$ns use-scheduler $scheduler

Agent/TCP set packetSize_ 1460
Agent/TCP set window_ 4000
set near [$ns node]
set far [$ns node]
$ns duplex-link $near $far $rate_bps 0.01 DropTail
$ns queue-limit $near $far $queue_packets
for {set flow 0} {$flow < $flows} {incr flow} {
    set ends [list [$ns node] [$ns node]]
    $ns duplex-link [lindex $ends 0] $near 1Gb 0.005 DropTail
    $ns duplex-link $far [lindex $ends 1] 1Gb 0.005 DropTail
    set sink [expr {$variant eq "Sack1" ? "TCPSink/Sack1" : "TCPSink"}]
    set sender [$ns create-connection TCP/$variant [lindex $ends 0] $sink [lindex $ends 1] $flow]
    $ns at [expr {double($flow) / $flows}] "$sender send -1"
    lappend senders $sender
}
$ns at $duration_s {
    puts [tcl::mathop::+ {*}[lmap sender $senders {$sender set ndatapack_}]]
    exit
}
$ns run
