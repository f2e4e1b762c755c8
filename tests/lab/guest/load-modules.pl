#!/usr/bin/perl
# load-modules.pl keep|unload FILE...: gives each file to finit_module(), which unpacks it if it is compressed, as
# kmod 31 and later do. Prints "errno N", and then what the kernel logged meanwhile, as dmesg would.
use strict;

my ($O_NONBLOCK, $SEEK_END, $COMPRESSED_FILE) = (04000, 2, 4);
my ($finit_module, $delete_module) = `uname -m` =~ /x86_64/ ? (313, 176) : (273, 106);
my $mode = shift;

sub newest_module {
	open(my $list, '<', '/proc/modules') or die "/proc/modules: $!";
	return (split ' ', <$list>)[0];
}

sysopen(my $log, '/dev/kmsg', $O_NONBLOCK) or die "/dev/kmsg: $!";
for my $path (@ARGV) {
	open(my $file, '<', $path) or die "$path: $!";
	sysseek($log, 0, $SEEK_END);
	my $parameters = '';
	my $failed = syscall($finit_module, fileno($file), $parameters, $path =~ /\.ko$/ ? 0 : $COMPRESSED_FILE);
	printf "errno %d\n", $failed ? $! : 0;

	# A message that lacks its newline can be read only once another follows it.
	open(my $writer, '>', '/dev/kmsg') or die "/dev/kmsg: $!";
	syswrite($writer, "tried\n");
	while (sysread($log, my $record, 8192)) {
		my ($time, $text) = $record =~ /^\d+,\d+,(\d+),[^;]*;(.*)/;
		printf "[%12.6f] %s\n", $time / 1e6, $text if $text ne 'tried';
	}
	next if $failed || $mode eq 'keep';
	my $name = newest_module();
	syscall($delete_module, $name, 0) == 0 or die "cannot unload $path: $!";
}
