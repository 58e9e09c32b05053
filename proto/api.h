// Short names for the messages of offramp.proto.
#ifndef OFFRAMP_PROTO_API_H
#define OFFRAMP_PROTO_API_H

#include "base/region.h"
#include "proto/offramp.pb-c.h"

typedef Offramp__V1__Area ApiArea;
typedef Offramp__V1__Boost ApiBoost;
typedef Offramp__V1__BoostRequest ApiBoostRequest;
typedef Offramp__V1__Box ApiBox;
typedef Offramp__V1__Budget ApiBudget;
typedef Offramp__V1__BudgetCheck ApiBudgetCheck;
typedef Offramp__V1__BudgetRequest ApiBudgetRequest;
typedef Offramp__V1__BudgetUpdate ApiBudgetUpdate;
typedef Offramp__V1__Cost ApiCost;
typedef Offramp__V1__Detection ApiDetection;
typedef Offramp__V1__DetectRequest ApiDetectRequest;
typedef Offramp__V1__Error ApiError;
typedef Offramp__V1__ErrorReply ApiErrorReply;
typedef Offramp__V1__FrameReply ApiFrameReply;
typedef Offramp__V1__Key ApiKey;
typedef Offramp__V1__KeyRequest ApiKeyRequest;
typedef Offramp__V1__Keys ApiKeys;
typedef Offramp__V1__Model ApiModel;
typedef Offramp__V1__ModelRequest ApiModelRequest;
typedef Offramp__V1__Models ApiModels;
typedef Offramp__V1__ModelUpload ApiModelUpload;
typedef Offramp__V1__MqttStatus ApiMqttStatus;
typedef Offramp__V1__NewKey ApiNewKey;
typedef Offramp__V1__Offer ApiOffer;
typedef Offramp__V1__Offers ApiOffers;
typedef Offramp__V1__Path ApiPath;
typedef Offramp__V1__Peer ApiPeer;
typedef Offramp__V1__Peers ApiPeers;
typedef Offramp__V1__PeerStatus ApiPeerStatus;
typedef Offramp__V1__Result ApiResult;
typedef Offramp__V1__ResultEvent ApiResultEvent;
typedef Offramp__V1__ResultLogStatus ApiResultLogStatus;
typedef Offramp__V1__Results ApiResults;
typedef Offramp__V1__ResultsRequest ApiResultsRequest;
typedef Offramp__V1__Reuse ApiReuse;
typedef Offramp__V1__Share ApiShare;
typedef Offramp__V1__Status ApiStatus;
typedef Offramp__V1__Stream ApiStream;
typedef Offramp__V1__StreamFrame ApiStreamFrame;
typedef Offramp__V1__StreamFrameRequest ApiStreamFrameRequest;
typedef Offramp__V1__StreamRequest ApiStreamRequest;
typedef Offramp__V1__Streams ApiStreams;
typedef Offramp__V1__StreamSettings ApiStreamSettings;
typedef Offramp__V1__StreamUpdate ApiStreamUpdate;
typedef Offramp__V1__Tradeoffs ApiTradeoffs;
typedef Offramp__V1__TradeoffsRequest ApiTradeoffsRequest;
typedef Offramp__V1__Usage ApiUsage;

// The descriptor of a message, from its name in snake case: API_TYPE(detect_request).
#define API_TYPE(name) (&offramp__v1__##name##__descriptor)

// An empty message that lives in a region, or NULL if there is no memory.
void *api_new(Region *region, const ProtobufCMessageDescriptor *type);
#define API_NEW(region, name) api_new(region, API_TYPE(name))

// An array of pointers to `count` empty messages, for a repeated field.
void *api_new_list(Region *region, const ProtobufCMessageDescriptor *type, size_t count);
#define API_NEW_LIST(region, name, count) api_new_list(region, API_TYPE(name), (size_t)(count))

// An optional number or flag.
#define API_GET(message, field, if_unset) ((message)->has_##field ? (message)->field : (if_unset))
#define API_SET(message, field, value) ((message)->has_##field = 1, (message)->field = (value))

#endif
