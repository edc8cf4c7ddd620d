// The layouts of the CM's MADs, after their common header. For mad.cc.

#pragma once

#include <optional>

#include "emu/wire/cm_message.h"
#include "emu/wire/mad.h"
#include "emu/wire/wire_reader.h"

namespace fauxband::emu {

// Nothing if InfiniBand has no such message.
std::optional<MadAttribute> AttributeOf(const Message& message);

// The ids in `message` must be the wire's.
void WriteCmData(MadAttribute attribute, const Message& message, const PacketEnds& ends,
                 uint16_t pkey, WireWriter& out);
std::optional<Message> ReadCmData(MadAttribute attribute, const UdpHeaders& headers,
                                  WireReader& in);

}  // namespace fauxband::emu
