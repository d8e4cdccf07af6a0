// The C++20 API: builds, reads, compiles and runs programs. Link with `ingot::compiler`.
// Every failure is an `ingot::Error`. Work that was asked to stop throws `ingot::Stopped`.
#pragma once

#include "ingot/array.hpp"
#include "ingot/backend.hpp"
#include "ingot/builder.hpp"
#include "ingot/calibration.hpp"
#include "ingot/data.hpp"
#include "ingot/device.hpp"
#include "ingot/dtype.hpp"
#include "ingot/error.hpp"
#include "ingot/functions.hpp"
#include "ingot/gradient.hpp"
#include "ingot/host.hpp"
#include "ingot/library.hpp"
#include "ingot/model.hpp"
#include "ingot/options.hpp"
#include "ingot/place.hpp"
#include "ingot/program.hpp"
#include "ingot/quantization.hpp"
#include "ingot/scheme.hpp"
#include "ingot/serving.hpp"
#include "ingot/stateful.hpp"
#include "ingot/stop.hpp"
#include "ingot/tools/array_files.hpp"
#include "ingot/tools/command.hpp"
#include "ingot/tools/extension.hpp"
#include "ingot/tools/image.hpp"
#include "ingot/tools/inspection.hpp"
#include "ingot/tools/measurement.hpp"
#include "ingot/tools/output_guard.hpp"
#include "ingot/trainer.hpp"

namespace ingot::inline v1 {

/// Returns the release, such as "0.1.0".
const char* version();

}  // namespace ingot::inline v1
