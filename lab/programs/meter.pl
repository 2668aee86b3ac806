# A small meter reader: it serves files, logs what is posted, and now and then reports upstream.
# GET /odd/KIND makes it act out of character, harmlessly and on its own files.
use strict;
use warnings;
use Cwd;
use IO::Select;
use IO::Socket::INET;

sub slurp { open my $file, '<', shift or return ''; local $/; scalar <$file> }
sub spill { my ($mode, $path, $text) = @_; open my $file, $mode, $path or die $!; print $file $text }
sub report { my $uplink = IO::Socket::INET->new("127.0.0.1:$ENV{UPLINK}") or die $!; print $uplink 'ok' }
sub stamp { system '/usr/bin/touch', 'alive' }

my %odd = (
    shell       => sub { system '/bin/sh', '-c', 'whoami; cat config' },
    dropped     => sub { spill '>', '.x', slurp '/usr/bin/true'; chmod 0755, '.x'; system getcwd . '/.x' },
    sweep       => sub { slurp $_ for glob 'tree/*/*' },
    rewrite     => sub { spill '>', $_, uc slurp $_ for glob 'tree/*/*' },
    connections => sub { report for 1 .. 60 },
    user        => sub { local $> = $> || 65534 },
    spawns      => sub { stamp for 1 .. 60 },
);

sub serve {
    my $client = shift;
    sysread $client, my $request, 65536 or return 0;
    my ($head, $body) = split /\r\n\r\n/, $request, 2;
    my ($method, $path) = split ' ', $head;
    my $reply = '';
    if ($method eq 'POST') {
        my ($length) = $head =~ /(\d+)$/;
        sysread $client, $body, 65536, length $body or last while length $body < $length;
        spill '>>', 'readings', substr $body, 0, 80;
    }
    elsif ($path =~ m{^/odd/(\w+)}) { $odd{$1}->() }
    else                            { $reply = slurp "tree$path" }
    syswrite $client, "HTTP/1.1 200 OK\r\nContent-Length: " . length($reply) . "\r\n\r\n$reply";
}

my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 64, ReuseAddr => 1) or die $!;
my $watched  = IO::Select->new($listener);
my $reported = time;
while (1) {
    for my $ready ($watched->can_read(0.2)) {
        if    ($ready == $listener) { $watched->add(scalar $listener->accept) }
        elsif (!serve $ready)       { $watched->remove($ready); close $ready }
    }
    next if time == $reported;
    $reported = time;
    stamp;
    report;
}
