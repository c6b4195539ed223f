// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The machine has two network cards on one hub. eth0 is the server's, and eth1 goes into a
 * namespace of its own, so that the kernel takes the client for another machine.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

#define OWN_NETWORK "/proc/self/ns/net"

/* @address may be NULL. */
static bool bring_up(const char *name, const char *address)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in internet = { .sin_family = AF_INET };
	struct ifreq request = { .ifr_flags = IFF_UP };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);

	bool done = ioctl(fd, SIOCSIFFLAGS, &request) == 0;

	if (address && inet_aton(address, &internet.sin_addr)) {
		memcpy(&request.ifr_addr, &internet, sizeof(internet));
		done = ioctl(fd, SIOCSIFADDR, &request) == 0;
	}
	close(fd);
	return done;
}

static void move_to_client(const char *name)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
		struct rtattr attribute;
		uint32_t namespace_fd;
	} request = {
		.header = { sizeof(request), RTM_SETLINK, NLM_F_REQUEST, 0, 0 },
		.link.ifi_index = (int)if_nametoindex(name),
		.attribute = { RTA_LENGTH(sizeof(uint32_t)), IFLA_NET_NS_FD },
		.namespace_fd = CLIENT_NETWORK_FD,
	};

	/* If this fails, the card does not come up in the namespace. */
	send(fd, &request, sizeof(request), 0);
	close(fd);
}

static bool connect_client(void)
{
	int server = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);

	if (unshare(CLONE_NEWNET) < 0)
		return false;
	dup3(open(OWN_NETWORK, O_RDONLY | O_CLOEXEC), CLIENT_NETWORK_FD, O_CLOEXEC);
	setns(server, CLONE_NEWNET);
	move_to_client("eth1");
	setns(CLIENT_NETWORK_FD, CLONE_NEWNET);

	bool connected = bring_up("lo", NULL) && bring_up("eth1", GUEST_CLIENT_ADDRESS);

	setns(server, CLONE_NEWNET);
	if (!connected)
		close(CLIENT_NETWORK_FD);
	return connected;
}

void start_network(void)
{
	if (!bring_up("lo", NULL)) {
		report("lacks CONFIG_INET, so the guest has no network");
	} else if (!bring_up("eth0", GUEST_SERVER_ADDRESS)) {
		report("lacks VIRTIO_PCI or VIRTIO_NET, so a client uses the loopback interface");
		bring_up("lo:server", GUEST_SERVER_ADDRESS);
	} else if (!connect_client()) {
		report("lacks CONFIG_NET_NS, so a client uses the loopback interface");
	}
}
