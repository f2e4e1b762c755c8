# Each line of input is "ftrace|kprobe|fentry FUNCTION MODULE", where the core's module is "vmlinux". This attaches
# that probe, and prints the line with "yes", or with "no" and the error.
use strict;

my $machine = `uname -m`;
my ($nr_bpf) = map { $machine =~ $_->[0] ? $_->[1] : () }
    [qr/x86_64/, 321], [qr/aarch64|riscv/, 280], [qr/i.86/, 357], [qr/^arm/, 386], [qr/ppc/, 361], [qr/s390/, 351];
my ($PROG_LOAD, $OBJ_GET_INFO_BY_FD, $RAW_TRACEPOINT_OPEN, $BTF_GET_FD_BY_ID) = (5, 15, 17, 19);
my ($PROG_TYPE_TRACING, $TRACE_FENTRY, $KIND_FUNC) = (26, 24, 12);

sub pointer { pack 'a8', pack 'P', $_[0] }
sub bpf { my ($command, $attributes) = @_; syscall $nr_bpf, $command, $attributes, length $attributes }
sub release { open my $file, '<&=', $_[0] }

sub put {
    my ($mode, $name, $text) = @_;
    open my $file, $mode, "/sys/kernel/tracing/$name" or return 0;
    return syswrite($file, "$text\n") && close $file;
}

sub ftrace {
    my ($name, $module) = @_;
    put('>', 'set_ftrace_filter', $name) && put('>', 'current_tracer', 'function') or return 0;
    open my $enabled, '<', '/sys/kernel/tracing/enabled_functions' or die;
    my $start = $module eq 'vmlinux' ? "$name " : "$name [$module] ";
    my $count = grep { index($_, $start) == 0 } <$enabled>;
    close $enabled;
    return put('>', 'current_tracer', 'nop') && $count;
}

my $events = 0;

sub kprobe {
    my ($name, $module) = @_;
    my $event = 'p' . ++$events;
    put('>>', 'kprobe_events', "p:$event " . ($module eq 'vmlinux' ? $name : "$module:$name")) or return 0;
    put('>', "events/kprobes/$event/enable", 1) or return 0;
    return put('>', "events/kprobes/$event/enable", 0);
}

# {name => id} of the functions in an object's BTF. A module's ids and strings follow the core's.
my (%functions, $core_count, $core_strings);

sub read_functions {
    my ($module) = @_;
    open my $file, '<', "/sys/kernel/btf/$module" or return {};
    my $btf = do { local $/; <$file> };
    my ($header, $at, $size, $strings_at, $strings_size) = unpack 'x4 L5', $btf;
    my $strings = $core_strings . substr $btf, $header + $strings_at, $strings_size;
    my %fixed = (1 => 4, 3 => 12, 14 => 4, 17 => 4);
    my %each = (4 => 12, 5 => 12, 6 => 8, 13 => 8, 15 => 12, 19 => 12);
    my ($id, %ids) = ($core_count);
    for (my $end = ($at += $header) + $size; $at < $end;) {
        my ($name, $info) = unpack 'L L', substr $btf, $at, 8;
        my $kind = $info >> 24 & 31;
        $id++;
        $ids{unpack 'Z*', substr $strings, $name, 512} //= $id if $kind == $KIND_FUNC;
        $at += 12 + $fixed{$kind} + $each{$kind} * ($info & 0xffff);
    }
    ($core_count, $core_strings) = ($id, $strings) if $module eq 'vmlinux';
    return \%ids;
}

my %btf_files = (vmlinux => 0);
for (my $id = 1; (my $btf = bpf($BTF_GET_FD_BY_ID, pack 'L', $id)) >= 0; $id++) {
    my $name = "\0" x 64;
    my $info = pack 'x16 a8 L x4', pointer($name), length $name;
    bpf($OBJ_GET_INFO_BY_FD, pack 'L L a8', $btf, length $info, pointer($info));
    $btf_files{unpack 'Z*', $name} //= $btf;
}

sub fentry {
    my ($name, $module) = @_;
    $functions{$_} //= read_functions($_) for 'vmlinux', $module;
    my $id = $functions{$module}{$name} or $! = 2, return 0;
    my ($code, $license) = (pack('C x7 C x7', 0xb7, 0x95), "GPL\0");
    my $program = bpf($PROG_LOAD, pack 'L L a8 a8 @68 L @108 L L', $PROG_TYPE_TRACING, 2, pointer($code),
                      pointer($license), $TRACE_FENTRY, $id, $btf_files{$module});
    return 0 if $program < 0;
    my $link = bpf($RAW_TRACEPOINT_OPEN, pack 'x8 L', $program);
    my $error = $! + 0;
    release($_) for grep { $_ >= 0 } $link, $program;
    $! = $error;
    return $link >= 0;
}

my %probes = (ftrace => \&ftrace, kprobe => \&kprobe, fentry => \&fentry);
$| = 1;
while (<STDIN>) {
    my ($probe, @function) = split;
    print "$probe @function ", $probes{$probe}->(@function) ? 'yes' : "no $!", "\n";
}
